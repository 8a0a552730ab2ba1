apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ffdl.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: ffdl-operator}
  template:
    metadata:
      labels: {{- merge (include "ffdl.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $checksum := dict "checksum/config" (include "ffdl.config" . | sha256sum) }}
      annotations: {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: ffdl-operator
      enableServiceLinks: false
      {{- $pod := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- $_ := set $pod "imagePullSecrets" .Values.image.pullSecrets }}
      {{- $_ := set $pod "securityContext" .Values.podSecurityContext }}
      {{- range $field, $value := $pod }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ffdl-operator}
      containers:
        - name: operator
          image: {{ include "ffdl.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/bin/ffdl-operator]
          args:
            - --config
            - /etc/ffdl-operator/config.yaml
            - --namespace
            - {{ .Release.Namespace | quote }}
            - --listen
            - ":{{ .Values.port }}"
            - --log-level
            - {{ .Values.logLevel }}
          env:
            # So that a restarted container takes its own Lease back at once.
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{- $request := dict "httpGet" (dict "path" $path "port" "http") }}
          {{ $probe }}: {{ merge $request (get $.Values $probe | default dict) | toJson }}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/ffdl-operator, readOnly: true}
      volumes:
        - name: config
          {{- if .Values.notifications }}
          projected:
            sources:
              - configMap: {name: ffdl-operator}
              {{- range $name, $webhook := .Values.notifications }}
              # Optional, so that a missing address stops no job.
              - secret:
                  name: {{ quote $webhook.secretName }}
                  optional: true
                  items: [{key: {{ $webhook.secretKey | default "url" | quote }}, path: webhook-{{ $name }}}]
              {{- end }}
          {{- else }}
          configMap: {name: ffdl-operator}
          {{- end }}
