//! Builds a kustomization as Kustomize does, offline.
