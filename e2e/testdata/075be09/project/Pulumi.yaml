name: shop
runtime: yaml
resources:
  orders:
    type: aws:sqs/queue:Queue
    properties:
      password: {fn::secret: hunter2}
  deploy:
    type: aws:iam/role:Role
    options: {parent: "${orders}"}
  renamed:
    type: aws:sns/topic:Topic
  policy:
    type: aws:s3/bucketPolicy:BucketPolicy
  events:
    type: gcp:pubsub/topic:Topic
outputs:
  password: ${orders.password}
