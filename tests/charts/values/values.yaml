global: {registry: parent, labels: {team: parent}}
tags: {optional: false}
first:
  resources: {limits: {cpu: 4}}
second:
  global: {registry: hidden, own: second}
  inner: {enabled: false}
imported: {resources: {limits: {memory: parent}}}
removable: {a: 1, b: 2}
list: [1, 2]
