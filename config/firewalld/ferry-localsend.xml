<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>Ferry's LocalSend gateway</short>
  <description>Transfers with the LocalSend apps, and their discovery.</description>
  <port protocol="tcp" port="53317"/>
  <port protocol="udp" port="53317"/>
</service>
