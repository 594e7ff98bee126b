{{- /* The accounts, the roles, the priority class and the policy are those of the kustomize bases, in the release's namespace. */ -}}
{{- $rebalance := .Values.rebalance }}
{{- $moves := and $rebalance.enabled $rebalance.apply }}
{{- $wanted := dict "reader" true "rebalance" $rebalance.enabled "mover" $moves "steering" (and $moves $rebalance.steeringPolicy) "run" .Values.run.enabled "priority" .Values.run.enabled }}
{{- range $base, $on := $wanted }}
{{- if $on }}
{{- $text := $.Files.Get (printf "bases/%s.yaml" $base) | replace "namespace: stowage" (printf "namespace: %q" $.Release.Namespace) }}
{{- range splitList "\n---\n" $text }}
{{- $object := fromYaml . }}
{{- if has $object.kind (list "ServiceAccount" "Role" "RoleBinding") }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- end }}
{{- if and (eq $base "steering") ($.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") }}
{{- $_ := set $object "apiVersion" "admissionregistration.k8s.io/v1" }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
