# All that envtax needs, in one namespace: kubectl apply --namespace NAMESPACE --filename role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: envtax
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Without these, a start is not split into its pull and the rest, and a timeout says less.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: envtax
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: envtax
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: envtax
subjects:
  - kind: ServiceAccount
    name: envtax
