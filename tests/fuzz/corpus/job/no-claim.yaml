pod: {status: {conditions: [{type: PodScheduled, status: "False", message: 'persistentvolumeclaim "c" not found'}]}}
