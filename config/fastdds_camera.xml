<?xml version="1.0" encoding="UTF-8"?>
<!-- The camera node takes images by UDP even on one host. Shared memory is sized by the sender, and
     a driver's default 0.5 MB loses every large best-effort image; a socket's buffer is ours. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>sgr3_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="sgr3" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>sgr3_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
