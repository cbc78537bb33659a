apiVersion: v2
name: tagged
version: 1.0.0
