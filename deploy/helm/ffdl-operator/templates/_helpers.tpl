{{- define "ffdl.labels" -}}
app.kubernetes.io/name: ffdl-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.Version | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A namespace holds one operator, whose Lease and Secret have this name too. */}}
{{- define "ffdl.metadata" -}}
name: ffdl-operator
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "ffdl.labels" . | nindent 2 }}
{{- end }}

{{/* For objects outside the release's namespace, where two installs could meet. */}}
{{- define "ffdl.sharedName" -}}
ffdl-operator:{{ .Release.Namespace }}
{{- end }}

{{- define "ffdl.tag" -}}
{{ .Values.image.tag | default .Chart.Version }}
{{- end }}

{{- define "ffdl.image" -}}
{{ .Values.image.repository }}:{{ include "ffdl.tag" . }}
{{- end }}

{{/* From (values, block, key, "below" or "at most", key). The operator checks the same, but only once it runs. */}}
{{- define "ffdl.ordered" -}}
{{- $name := index . 1 }}
{{- $block := get (first .) $name | default dict }}
{{- $short := get $block (index . 2) | int }}
{{- $relation := index . 3 }}
{{- $long := get $block (last .) | int }}
{{- if and $long (or (gt $short $long) (and (eq $short $long) (eq $relation "below"))) }}
{{- fail (printf "%s.%s is %d, and must be %s %s, which is %d" $name (index . 2) $short $relation (last .) $long) }}
{{- end }}
{{- end }}

{{- define "ffdl.config" -}}
{{- $config := pick .Values "watchNamespaces" "helper" "defaultResults" "mount" "frameworks" "gpu" "extraIngress" "nodeLostSeconds"
      "placementTimeoutSeconds" "maxDisruptions" "leaderElection" "queues" "defaultQueue" "volcano" "coscheduling"
      "nodeHealth" "resultsClaim" "notifications" "timeouts" | deepCopy }}
{{- include "ffdl.ordered" (list .Values "leaderElection" "retrySeconds" "below" "renewSeconds") }}
{{- include "ffdl.ordered" (list .Values "leaderElection" "renewSeconds" "below" "leaseSeconds") }}
{{- include "ffdl.ordered" (list .Values "timeouts" "helperConnectSeconds" "at most" "helperAnswerSeconds") }}
{{- include "ffdl.ordered" (list .Values "timeouts" "helperAnswerSeconds" "below" "helperSilenceSeconds") }}
{{- include "ffdl.ordered" (list .Values "timeouts" "apiConnectSeconds" "at most" "apiRequestSeconds") }}
{{- include "ffdl.ordered" (list .Values "timeouts" "apiConnectSeconds" "at most" "apiListSeconds") }}
{{- if and .Values.defaultQueue (not (hasKey .Values.queues .Values.defaultQueue)) }}
{{- fail (printf "defaultQueue is %q, which is not in queues; add it there" .Values.defaultQueue) }}
{{- end }}
{{- $stores := omit (.Values.defaultResults | default dict) "namespacesTrustEachOther" | keys | sortAlpha }}
{{- if gt (len $stores) 1 }}
{{- fail (printf "defaultResults names %s; keep one" (join " and " $stores)) }}
{{- end }}
{{- if and .Values.volcano.enabled .Values.coscheduling.enabled }}
{{- fail "volcano.enabled and coscheduling.enabled are both true; a pod has one scheduler" }}
{{- end }}
{{- $_ := set $config "metrics" (pick .Values.metrics "perJob") }}
{{- $_ := set $config "kueue" (omit .Values.kueue "serviceAccount") }}
{{- $mountImage := printf "%s-mount:%s" .Values.image.repository (include "ffdl.tag" .) }}
{{- $_ := set $config.helper "image" (.Values.helper.image | default (include "ffdl.image" .)) }}
{{- $_ := set $config.mount "image" (.Values.mount.image | default $mountImage) }}
{{- toPrettyJson $config }}
{{- end }}

{{- define "ffdl.jobRules" -}}
- apiGroups: [ffdl.dev]
  resources: [trainingjobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [ffdl.dev]
  resources: [trainingsweeps]
  verbs: [list, watch, delete]
- apiGroups: [ffdl.dev]
  resources: [trainingjobs/status, trainingjobs/finalizers, trainingsweeps/status, trainingsweeps/finalizers]
  verbs: [update]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [deletecollection]
- apiGroups: [""]
  resources: [services, persistentvolumeclaims]
  verbs: [list, watch, create, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch, create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
{{- if .Values.rbac.resourceClaims }}
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates]
  verbs: [list, watch, create]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [list, watch]
{{- end }}
{{- if .Values.kueue.enabled }}
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch, create, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch]
{{- end }}
{{- range $switch, $group := dict "volcano" "scheduling.volcano.sh" "coscheduling" "scheduling.x-k8s.io" }}
{{- if (get $.Values $switch).enabled }}
- apiGroups: [{{ $group }}]
  resources: [podgroups]
  verbs: [list, watch, create, delete]
{{- end }}
{{- end }}
{{- end }}

{{/* What is read outside namespaces. With watchNamespaces, only queues and Kueue need any of it. */}}
{{- define "ffdl.clusterRules" -}}
{{- if and .Values.rbac.readNodes (empty .Values.watchNamespaces) }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}
{{- if and .Values.rbac.readPriorityClasses (or .Values.queues .Values.kueue.enabled) }}
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
{{- end }}
{{- if .Values.kueue.enabled }}
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors, workloadpriorityclasses]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* A role and its binding, from {root, name, namespace, rules, subjects}. With no namespace, for the cluster. */}}
{{- define "ffdl.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "ffdl.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects: {{- .subjects | default (include "ffdl.subjects" .root) | nindent 2 }}
{{- end }}

{{- define "ffdl.subjects" -}}
- kind: ServiceAccount
  name: ffdl-operator
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
