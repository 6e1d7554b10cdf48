clusters:
  - name: staging
    cluster: { server: "https://staging.invalid:6443" }
contexts:
  - name: staging
    context: { cluster: staging }
