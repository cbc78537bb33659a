apiVersion: v2
name: parent
version: 1.0.0
dependencies:
  - {name: worker, version: 1.x, alias: first, condition: "first.absent,first.enabled"}
  - name: worker
    version: 1.x
    alias: second
    condition: second.enabled
    import-values: [shared, {child: resources, parent: imported.resources}]
  - {name: tagged, version: 1.0.0, tags: [optional]}
  - {name: library, version: 1.0.0}
  - {name: extra, version: 2.x, alias: unmatched, condition: tags.optional}
