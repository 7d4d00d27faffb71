/// A real avahi-daemon and its system bus, on one host and seen only from there.
package final class SystemAvahi: Sendable {
  private let host: LabHost
  private let folder: Scratch
  private let bus: TestProcess

  /// Starts the bus alone.
  package init(on host: LabHost) async throws {
    self.host = host
    folder = try Scratch()
    try folder.write(
      "bus.conf",
      """
      <busconfig>
        <listen>unix:abstract=lab-system-bus</listen>
        <policy context="default">
          <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
        </policy>
      </busconfig>
      """)
    try folder.write(
      "avahi.conf", "[server]\nhost-name=daemon\(host.number)\n[wide-area]\nenable-wide-area=no\n")
    // The daemon gives its folder to the user `avahi`, and a user namespace has no user but root.
    try folder.write("passwd", "root:x:0:0::/:/bin/sh\navahi:x:0:0::/:/bin/sh\n")
    try folder.write("group", "root:x:0:\navahi:x:0:\n")
    bus = try host.start(["dbus-daemon", "--nofork", "--print-address", "--config-file", folder["bus.conf"]])
    try await bus.waitForText("lab-system-bus")
  }

  /// The daemon runs until the returned process is killed or released.
  package func startDaemon() async throws -> TestProcess {
    let script: String = """
      mount -t tmpfs run /run
      mount --bind \(folder["passwd"]) /etc/passwd
      mount --bind \(folder["group"]) /etc/group
      exec avahi-daemon --no-drop-root --no-chroot --no-rlimits --file \(folder["avahi.conf"])
      """
    let daemon: TestProcess = try host.start(["unshare", "--mount", "sh", "-ec", script])
    try await daemon.waitForText("Server startup complete")
    return daemon
  }
}
