import FerryHome
import FerryKit
import NearbyPlatform

/// The Unix sockets through which the sites of one home reach each other. Each site has one in the home's
/// control folder, named after its port and its URL token. `SharedPort` and `WebSite` use them, and every
/// call may block.
///
/// Other users can list the names of sockets, so a name contains only a digest of the token.
struct SiteSockets: Sendable {
  private static let suffix: String = ".web"
  /// The port key of a site that has no port of its own. A site on any port may pass connections to it.
  private static let anyPort: String = "any"

  private let folder: Directory
  /// The first part of this site's socket name. It is a digest of the port and the interfaces, because sites
  /// can share listening sockets only if both are equal.
  private let portKey: String

  /// Opens the home's control folder. `isListening` is false for a site that has no TCP port of its own.
  init(in home: Home, isListening: Bool) throws {
    folder = try home.openControlFolder()
    let portAndInterfaces: [String] = ["\(home.settings.webPort)"] + Set(home.settings.interfaces).sorted()
    portKey = isListening ? Secret(portAndInterfaces.joined(separator: " ")).digest(bytes: 4) : Self.anyPort
  }

  func listen(for token: Secret) throws -> LocalSocket {
    // A failed connection removes the socket, so this loop cleans up after commands that were killed.
    for name in try names() { _ = connect(to: name) }
    return try LocalSocket(listeningAt: Self.name(portKey, token), in: folder)
  }

  func remove(_ token: Secret) { try? folder.remove(Self.name(portKey, token)) }

  func hasSite(for token: Secret) -> Bool {
    [portKey, Self.anyPort].contains { (try? folder.status(of: Self.name($0, token))) != nil }
  }

  func connect(toSiteFor token: Secret) -> LocalSocket? {
    connect(to: Self.name(portKey, token)) ?? connect(to: Self.name(Self.anyPort, token))
  }

  /// Connects to every site that is configured for the same port and interfaces, except the site that has
  /// `token`.
  func connect(toNeighboursOf token: Secret) -> [LocalSocket] {
    let allNames: [[UInt8]] = (try? names()) ?? []
    let ownName: [UInt8] = Self.name(portKey, token)
    return allNames.filter { $0.starts(with: portKey.utf8) && $0 != ownName }.compactMap(connect)
  }

  private static func name(_ port: String, _ token: Secret) -> [UInt8] {
    Array("\(port)-\(token.digest(bytes: 12))\(suffix)".utf8)
  }

  private func names() throws -> [[UInt8]] {
    try folder.names().filter { $0.reversed().starts(with: Self.suffix.utf8.reversed()) }
  }

  /// Connects to the socket called `name`, or returns nil. A socket on which nothing listens is removed.
  private func connect(to name: [UInt8]) -> LocalSocket? {
    do {
      return try LocalSocket(connectingTo: name, in: folder)
    } catch {
      if error.isConnectionRefused { try? folder.remove(name) }
      return nil
    }
  }
}
