apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  CURRENCY: EUR
  FREE_SHIPPING_FROM: '50'
---
apiVersion: v1
kind: Secret
metadata:
  name: payments
stringData:
  API_KEY: example-key-one
