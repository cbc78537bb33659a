//! Evaluates the TypeScript of a cdk8s program, offline.
