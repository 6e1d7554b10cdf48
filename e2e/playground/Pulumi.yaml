name: shop
runtime: yaml
resources:
  orders:
    type: aws:sqs:Queue
  invoices:
    type: aws:sqs:Queue
