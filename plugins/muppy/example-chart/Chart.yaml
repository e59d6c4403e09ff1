apiVersion: v2
name: parts
description: Turns a parts config into Deployments, Services and CronJobs. It is an example, not Muppy's m2p chart.
version: 0.1.0
