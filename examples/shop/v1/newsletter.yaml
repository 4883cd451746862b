apiVersion: batch/v1
kind: CronJob
metadata:
  name: newsletter
spec:
  schedule: 0 8 * * 1
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: send
              image: busybox:1.37
              command: [echo, Sending the newsletter]
