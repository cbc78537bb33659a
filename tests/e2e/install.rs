//! Installs the program as users do.
