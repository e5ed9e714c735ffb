<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds_camera.xml, for nodes that are to stay on this host. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>sgr3_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
      <maxInitialPeersRange>64</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="sgr3" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>sgr3_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
        <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
