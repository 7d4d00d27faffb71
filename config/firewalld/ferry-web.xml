<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>Ferry's browser page</short>
  <description>Uploads and downloads over plain HTTP, with ferry --web and ferry share.</description>
  <port protocol="tcp" port="23780"/>
</service>
