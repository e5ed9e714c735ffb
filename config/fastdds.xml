<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS loses best-effort images of over 0.5 MB with its default buffers. These hold several
     raw 1080p frames, and UDP still reaches other hosts. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>sgr3_shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>sgr3_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="sgr3" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>sgr3_shm</transport_id>
        <transport_id>sgr3_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
