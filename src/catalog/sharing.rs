//! How each device plugin shares a GPU, and how its DRA driver does.
