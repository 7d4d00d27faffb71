<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>Ferry</short>
  <description>File transfers between nearby devices, and their discovery.</description>
  <port protocol="tcp" port="23779"/>
  <port protocol="udp" port="23779"/>
  <include service="mdns"/>
</service>
