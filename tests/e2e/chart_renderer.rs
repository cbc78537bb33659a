//! Holds the chart renderer to Helm 3 and 4.
