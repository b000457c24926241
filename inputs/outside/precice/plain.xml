<?xml version="1.0" encoding="UTF-8" ?>
<!-- Couples left.py and right.py without sciagents. Copy it to precice-config.xml, and start both. -->
<precice-configuration>
  <data:scalar name="Temperature" />
  <data:scalar name="Heat-Flux" />
  <mesh name="Left-Mesh" dimensions="2">
    <use-data name="Temperature" />
    <use-data name="Heat-Flux" />
  </mesh>
  <mesh name="Right-Mesh" dimensions="2">
    <use-data name="Temperature" />
    <use-data name="Heat-Flux" />
  </mesh>
  <participant name="Left">
    <provide-mesh name="Left-Mesh" />
    <receive-mesh name="Right-Mesh" from="Right" />
    <read-data name="Temperature" mesh="Left-Mesh" />
    <write-data name="Heat-Flux" mesh="Left-Mesh" />
    <mapping:rbf-global-direct direction="read" from="Right-Mesh" to="Left-Mesh" constraint="consistent" x-dead="true">
      <basis-function:thin-plate-splines />
    </mapping:rbf-global-direct>
  </participant>
  <participant name="Right">
    <provide-mesh name="Right-Mesh" />
    <receive-mesh name="Left-Mesh" from="Left" />
    <read-data name="Heat-Flux" mesh="Right-Mesh" />
    <write-data name="Temperature" mesh="Right-Mesh" />
    <mapping:rbf-global-direct direction="read" from="Left-Mesh" to="Right-Mesh" constraint="consistent">
      <basis-function:thin-plate-splines />
    </mapping:rbf-global-direct>
  </participant>
  <m2n:sockets acceptor="Left" connector="Right" />
  <coupling-scheme:serial-implicit>
    <participants first="Left" second="Right" />
    <max-time value="0.5" />
    <time-window-size value="0.1" />
    <max-iterations value="100" />
    <exchange data="Heat-Flux" mesh="Left-Mesh" from="Left" to="Right" />
    <exchange data="Temperature" mesh="Right-Mesh" from="Right" to="Left" />
    <relative-convergence-measure data="Temperature" mesh="Right-Mesh" limit="1e-8" strict="true" />
    <acceleration:IQN-ILS>
      <data name="Temperature" mesh="Right-Mesh" />
    </acceleration:IQN-ILS>
  </coupling-scheme:serial-implicit>
</precice-configuration>
