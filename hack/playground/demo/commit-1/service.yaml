apiVersion: v1
kind: Service
metadata: {name: legacy-payments}
spec: {type: ExternalName, externalName: payments.example.com}
