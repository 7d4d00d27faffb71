import Nearby
import NearbyPlatform

/// What lasts of this device: its settings, its key and its store. Several commands may use one at once.
package final class Home: Sendable {
  package let identity: Identity
  package let store: Store
  package let visibility: VisibilityStore
  private let inForce: Locked<Settings>

  /// Opens the home, and makes whatever it lacks.
  package init(_ settings: Settings) async throws {
    inForce = Locked(settings)
    let storeFile: LocalPath = settings.storeFile
    try await onBlockingThreads {
      // Folders on the way, such as a new `--home`, are the user's own and keep the usual mode.
      _ = try Directory(creating: settings.state.parent)
      let state = try Directory(creating: settings.state, permissions: 0o700)
      func has(_ file: LocalPath) throws -> Bool { try state.status(of: file.name) != nil }
      // The key is looked for again, since a racing command may have made it and then trusted a device.
      if try !has(settings.identity), try has(storeFile), try !Store(at: storeFile).trusted.isEmpty,
        try !has(settings.identity)
      {
        Provenance.noteLostKey(in: settings)
      }
    }
    // Each takes a millisecond or two, which a brief command feels.
    async let identity: Identity = onBlockingThreads { try Identity.stored(at: settings.identity) }
    store = try await onBlockingThreads { try Store(at: storeFile) }
    self.identity = try await identity
    visibility = try await onBlockingThreads { [id = self.identity.id, store] in
      try VisibilityStore(at: settings.state.appending("visibility.db"), ownID: id, store: store)
    }
  }

  package var id: PeerID { identity.id }

  /// In a service, `ferry reload` may change them between two looks.
  package var settings: Settings { inForce.withLock { $0 } }

  package func adopt(_ settings: Settings) { inForce.withLock { $0 = settings } }

  /// Kept out of the inbox, which may be on a network or FAT file system, full, or deleted while we run.
  package var journal: LocalPath { settings.state.appending("journal.db") }
  package var controlFolder: LocalPath { settings.state.appending("control") }
  package var provenance: Provenance { Provenance(settings: settings, id: id) }

  /// What the user should hear before a command starts. A new key or machine is told only once.
  package func takeWarnings() async -> [String] {
    await onBlockingThreads { provenance.takeChanges().map { "\($0.summary). \($0.remedy)" } }
      + (doubtAboutRecipient.map { [$0] } ?? [])
  }

  /// Nil unless `to` looks like a slip for a trusted device's name. Anything else may be a host's.
  package var doubtAboutRecipient: String? {
    guard let to = settings.to, (try? store.find(to)) == nil, store.devices.group(named: to) == nil else {
      return nil
    }
    let suggestion: String = store.trusted.suggestion(for: to)
    return suggestion.isEmpty
      ? nil : "\"to\" is \"\(printable(to))\", which is no trusted device.\(suggestion)"
  }

  /// This device as a node, on which all unpaired devices share one budget of memory.
  package func nodeConfiguration(service: ServiceType, trust: TrustPolicy = .any, presence: Presence)
    -> Node.Configuration
  {
    var configuration = Node.Configuration(
      service: service, name: settings.name, identity: identity, interfaces: settings.interfaces, trust: trust
    )
    // Each way to connect besides IP networks is a `Medium` in this list.
    configuration.media = []
    configuration.usesOnlyBestLink = settings.links == .best
    configuration.isStranger = { [store] in !store.device(DeviceID($0), calling: "").isTrusted }
    configuration.givesName = { presence.isOpen(to: $0, at: $1) }
    return configuration
  }
}
