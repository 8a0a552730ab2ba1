claim:
  metadata: {name: a}
  spec:
    devices:
      requests:
      - {name: gpu, exactly: {deviceClassName: gpu.a, count: 2}}
      - {name: any, firstAvailable: [{deviceClassName: gpu.a, allocationMode: All}, {deviceClassName: b}]}
