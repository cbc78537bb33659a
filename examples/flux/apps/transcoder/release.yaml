apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: app-template
spec:
  interval: 1h
  url: oci://ghcr.io/bjw-s-labs/helm/app-template
  ref: {tag: 5.1.0}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: transcoder
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: app-template}
  values:
    controllers:
      transcoder:
        containers:
          app:
            image: {repository: example.com/transcoder, tag: "2.1"}
            resources:
              limits:
                memory: 4Gi
                nvidia.com/gpu: 1
