apiVersion: v2
name: web
description: The web server of the demo.
version: 0.1.0
