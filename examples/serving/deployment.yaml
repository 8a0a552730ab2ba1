# Serves what the job fashion-export of examples/pipeline stored. Put its status.resultsLocation for RESULTS_LOCATION,
# after this:
#   kubectl create configmap serving-code --from-file=examples/serving/serve.py
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fashion-server
spec:
  selector:
    matchLabels: {app: fashion-server}
  template:
    metadata:
      labels: {app: fashion-server}
    spec:
      automountServiceAccountToken: false
      initContainers:
        - name: download
          image: docker.io/peakcom/s5cmd:v2.3.0
          args: [--endpoint-url, "http://minio.default:9000", cp, "RESULTS_LOCATION/models/*", /mnt/models/]
          envFrom:
            - secretRef: {name: s3-keys}
          volumeMounts:
            - {name: models, mountPath: /mnt/models}
      containers:
        - name: server
          image: docker.io/pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime
          command: [python, /code/serve.py, /mnt/models/fashion/1/model.pt]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: models, mountPath: /mnt/models, readOnly: true}
            - {name: code, mountPath: /code}
      volumes:
        - {name: models, emptyDir: {}}
        - {name: code, configMap: {name: serving-code}}
---
apiVersion: v1
kind: Service
metadata:
  name: fashion-server
spec:
  selector: {app: fashion-server}
  ports:
    - {name: http, port: 80, targetPort: http}
