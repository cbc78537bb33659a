controllers:
  transcoder:
    containers:
      app:
        image: {repository: example.com/transcoder, tag: "2.1"}
        resources:
          limits:
            memory: 4Gi
            nvidia.com/gpu: 1
