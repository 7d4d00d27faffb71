import FerryHome
import NearbyPlatform

/// Where one running command can be reached by the others of its home. Each has its own.
struct ControlSocket: Sendable {
  static let suffix: [UInt8] = Array(".sock".utf8)

  let name: [UInt8]
  let listener: LocalSocket
  private let folder: Directory

  /// Blocks.
  init(in home: Home) throws {
    folder = try home.openControlFolder()
    // Processes in different namespaces may have one number.
    name = "\(ThisProcess.id)-\(randomName(bytes: 3))".utf8 + Self.suffix
    // Connecting removes what killed commands left behind.
    for endpoint in try ControlEndpoint.all(in: folder) { _ = try? endpoint.connect() }
    listener = try LocalSocket(listeningAt: name, in: folder)
  }

  func remove() { try? folder.remove(name) }
}

extension Home {
  /// The folder of the running commands' sockets, closed to other users. Blocks.
  package func openControlFolder() throws -> Directory {
    let folder = try Directory(creating: controlFolder, permissions: 0o700)
    try folder.setPermissions(0o700)
    return folder
  }
}
