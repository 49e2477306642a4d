apiVersion: example.tplsync.io/v1
kind: Website
metadata: {name: hello}
spec:
  html: <h1>Hello</h1>
  expose: true
