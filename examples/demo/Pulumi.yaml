name: shop
description: Two queues and a policy, for the simulated cloud.
runtime: yaml
resources:
  orders:
    type: aws:sqs:Queue
    properties:
      tags:
        team: checkout
  invoices:
    type: aws:sqs:Queue
  access:
    type: aws:s3:BucketPolicy
    properties:
      value: ${orders.arn}
outputs:
  orders: ${orders.arn}
