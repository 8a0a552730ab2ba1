# What each field of a TrainingSweep's spec does. tests/unit/job/fields.yaml explains the rows.
spec:
  template: {spec: {image: x, script: x}}
  parameters: [{name: X, range: {min: 1, max: 10000, count: 5}}]
  objective: {metric: x, direction: Minimize}

parents:
  parameters[]: {name: X, range: {min: 1, max: 10000, count: 5}}
  earlyStopping: {firstStep: 1, reductionFactor: 2, rungs: 3}

rows:
  metadata.labels: {value: {marked: x}, shows: marked}
  metadata.annotations: {value: {marked: x}, shows: marked}
  template.spec: {value: {image: marked, script: x}, shows: marked}
  parameters[].name: MARKED
  parameters[].values: {value: [marked], beside: {range: null}, shows: marked}
  range.min: {value: 7001, shows: '"7001"'}
  range.max: {value: 7001, shows: '"7001"'}
  range.scale: {value: Log, shows: '"100"'}
  range.count: {value: 7, shows: 7 trials}
  range.integer: {value: true, shows: '"2501"'}
  search: {value: Random, beside: {maxTrials: 7}, shows: 7 trials}
  seed: {value: 7, shows: seed 7}
  objective.metric: marked
  objective.direction: {value: Maximize, shows: maximizes}
  earlyStopping.firstStep: {value: 7, shows: "[7,14,28]"}
  earlyStopping.reductionFactor: {value: 7, shows: "[1,7,49]"}
  earlyStopping.rungs: {value: 2, shows: "[1,2]"}
  maxTrials: {value: 2, shows: 2 trials}
  parallelTrials: {value: 7, shows: 7 at a time}
  maxFailedTrials: {value: 7, shows: 7 may fail}
  suspend: {value: true, shows: suspended}
  ttlSecondsAfterFinished: {value: 7, shows: kept for 7}
