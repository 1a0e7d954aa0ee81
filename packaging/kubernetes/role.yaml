# All that Orion needs in its namespace. Apply it there, and bind it to the operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orion
rules:
  - apiGroups: [""]
    resources: [pods, services, secrets, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets, statefulsets/scale]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
