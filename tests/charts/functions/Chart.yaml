apiVersion: v2
name: functions
version: 1.2.3+build
appVersion: 2.0
keywords: [one, two]
annotations: {category: test}
maintainers: [{name: Ada, url: "https://example.com"}]
