enabled: true
global: {registry: worker, labels: {tier: worker}}
resources: {limits: {cpu: 1, memory: 1Gi}}
exports: {shared: {exported: true}}
