import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Says where each device's transfers arrive: in the inbox, in a folder of their own there, or where a rule says.
final class Inboxes: Sendable {
  private struct State {
    var main: Inbox
    var isBySender: Bool
    /// By the path that the user gave. One that is no longer used stays, so that what it has staged expires.
    var opened: [LocalPath: Inbox]
  }

  private let store: Store
  private let senders: SenderNotes
  private let state: Locked<State>

  init(_ home: Home, warn: @escaping @Sendable (String) -> Void) async throws {
    let settings: Settings = home.settings
    let main = try await Inbox(at: settings.inbox, journal: home.journal, observer: nil, warn: warn)
    await onBlockingThreads { main.absence.map(warn) ?? () }
    main.keepFree(settings.keepFree ?? 0)
    store = home.store
    senders = try await onBlockingThreads {
      try SenderNotes(at: settings.state.appending("senders.db"), warn: warn)
    }
    state = Locked(State(main: main, isBySender: settings.bySender, opened: [settings.inbox: main]))
  }

  var main: Inbox { state.withLock { $0.main } }

  /// A device that was installed anew keeps the folders of its former keys.
  func notes(on sender: Device) -> SenderNotes.Sender {
    senders.sender(Array(sender.id.text.utf8), formerly: sender.formerKeys.map { Array($0.text.utf8) })
  }

  /// Transfers that are under way end where they began. If the new inbox cannot be used, nothing changes.
  func adopt(_ settings: Settings) async throws {
    let main: Inbox = try await open(settings.inbox)
    main.keepFree(settings.keepFree ?? 0)
    state.withLock {
      $0.main = main
      $0.isBySender = settings.bySender
    }
  }

  /// A folder for the sender is made only when something is accepted into it.
  func inbox(for sender: Device) async throws -> Inbox {
    if let own = sender.rules.inbox { return try await open(own) }
    let (main, isBySender): (Inbox, Bool) = state.withLock { ($0.main, $0.isBySender) }
    if !isBySender, sender.isTrusted { return main }
    return await onBlockingThreads {
      // Otherwise a stranger could name a folder so that it merges with a trusted device's.
      guard isBySender || holdsOwnInbox(main) else { return main }
      return main.subfolder(SenderFolder.path(for: sender).map { Array($0.utf8) })
    }
  }

  /// Returns the items for which it is too late. What an inbox cannot discard now expires later.
  func discardPartials(_ items: [(id: ResourceID, version: UInt128)], from sender: DeviceID) async -> Set<
    ResourceID
  > {
    guard let peer = sender.peerID else { return [] }
    var tooLate: Set<ResourceID> = []
    for inbox in await all() {
      tooLate.formUnion((try? await inbox.discardPartials(items, from: peer)) ?? [])
    }
    return tooLate
  }

  func removePartials(olderThan age: Duration) async {
    for inbox in await all() { await inbox.removePartials(olderThan: age) }
  }

  private var ownPaths: [LocalPath] { store.devices.compactMap(\.rules.inbox) }

  /// Blocks.
  private func holdsOwnInbox(_ inbox: Inbox) -> Bool {
    ownPaths.contains { path in
      let own: LocalPath = (try? path.resolved()) ?? path
      return own != inbox.path && own.components.starts(with: inbox.path.components)
    }
  }

  private func all() async -> [Inbox] {
    // One that cannot be opened has nothing that could be removed, and its next transfer says why.
    for path in ownPaths { _ = try? await open(path) }
    return state.withLock { Array($0.opened.values) }
  }

  private func open(_ path: LocalPath) async throws -> Inbox {
    if let known = state.withLock({ $0.opened[path] }) { return known }
    let inbox: Inbox = try await main.sibling(at: path)
    state.withLock { $0.opened[path] = inbox }
    return inbox
  }
}
