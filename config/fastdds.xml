<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS settings that keep a process which joins the graph from holding up the loop. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="forlac" is_default_profile="true">
    <rtps>
      <!-- Offer no shared memory. Whoever opens such a port may sleep for 333 ms in its health
           check, with all receiving locked (Fast-DDS issue 6535). -->
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <!-- A newcomer often misses our first reply, and then waits for the next announcement. The
           default is 3 s. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
      <!-- Ask nobody for a message's type. Fast DDS 3 asks only the first process that names it,
           and if that one dies, never connects to the others who use the type. ROS needs none. -->
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.type_propagation</name><value>disabled</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <!-- A reply to a client that is not matched yet would hold up the loop for 100 ms. -->
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <kind>RELIABLE</kind>
        <max_blocking_time><sec>0</sec><nanosec>100000</nanosec></max_blocking_time>
      </reliability>
    </qos>
  </data_writer>
</profiles>
