<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>Ferry</short>
  <description>File transfers and chat between nearby devices, and their discovery.</description>
  <port protocol="tcp" port="23779"/>
  <port protocol="udp" port="23779"/>
  <port protocol="tcp" port="23781"/>
  <include service="mdns"/>
</service>
