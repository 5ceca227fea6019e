apiVersion: authentication.k8s.io/v1
kind: TokenReview
spec: {token: unknown}
---
apiVersion: authentication.k8s.io/v1
kind: SelfSubjectReview
metadata: {}
---
apiVersion: authorization.k8s.io/v1
kind: SelfSubjectRulesReview
spec: {namespace: default}
---
apiVersion: authorization.k8s.io/v1
kind: SelfSubjectAccessReview
spec: {nonResourceAttributes: {verb: get, path: /api}}
---
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
metadata: {}
spec: {user: a, groups: [a], resourceAttributes: {verb: get, resource: pods, fieldSelector: {rawSelector: a=b}, labelSelector: {requirements: [{key: a, operator: In, values: [a]}]}}}
---
apiVersion: authorization.k8s.io/v1
kind: LocalSubjectAccessReview
metadata: {}
spec: {user: a, resourceAttributes: {verb: get, resource: pods}}
