{{- if and .Values.rbac.aggregateToUserRoles (empty .Values.watchNamespaces) }}
{{- /* Kubernetes folds view into edit, and edit into admin. Nobody is given status, which holds the verdict. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ffdl.sharedName" $ }}:{{ $role }}
  labels: {{- include "ffdl.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [ffdl.dev]
    resources: [trainingjobs, trainingjobs/scale, trainingsweeps]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
