import FerryHome
import NearbyPlatform

/// The Unix socket on which one running command listens for the other commands of its home. Each `Service`
/// creates its own socket in the home's control folder, and must `remove` it when it stops.
struct ControlSocket: Sendable {
  static let suffix: [UInt8] = Array(".sock".utf8)

  let name: [UInt8]
  let listener: LocalSocket
  private let folder: Directory

  /// Creates the socket and starts to listen. The call blocks.
  init(in home: Home) throws {
    folder = try home.openControlFolder()
    // The random part is needed because processes in different PID namespaces can have the same ID.
    name = "\(ThisProcess.id)-\(randomName(bytes: 3))".utf8 + Self.suffix
    // Connecting to each socket removes the sockets that killed commands left behind.
    for endpoint in try ControlEndpoint.all(in: folder) { _ = try? endpoint.connect() }
    listener = try LocalSocket(listeningAt: name, in: folder)
  }

  func remove() { try? folder.remove(name) }
}

extension Home {
  /// Opens the folder of the control sockets, creating it if necessary, and makes it private to this user.
  /// The call blocks.
  package func openControlFolder() throws -> Directory {
    let folder = try Directory(creating: controlFolder, permissions: 0o700)
    try folder.setPermissions(0o700)
    return folder
  }
}
