//! Renders a chart as Helm does, offline.
