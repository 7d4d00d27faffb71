import FerryHome
import NearbyPlatform

/// What waits to be sent while no command watches the outbox.
struct UnwatchedOutbox {
  private let queued: [BacklogItem]
  private let dropped: [(folder: [UInt8]?, name: [UInt8])]

  /// Opening the queued sends' database repairs it, so they are listed only if `warn` can tell of that.
  init(_ home: Home, warn: (@Sendable (String) -> Void)?) async {
    var queued: [BacklogItem] = []
    if let warn, (try? OutboxLedger.path(in: home.settings.state).resolved()) != nil {
      do { queued = try await SendQueue(home, warn: warn).list() } catch {
        warn("the queued sends cannot be read: \(error)")
      }
    }
    self.queued = queued
    dropped = await onBlockingThreads {
      guard let outbox = try? Directory(at: home.settings.outbox), let names = try? outbox.names() else {
        return []
      }
      return names.filter { !$0.elementsEqual(".ferry".utf8) }.flatMap { name -> [([UInt8]?, [UInt8])] in
        let inner: [[UInt8]]? =
          name.first == UInt8(ascii: "@") ? try? outbox.openDirectory(name).names() : nil
        return inner?.map { (name, $0) } ?? [(nil, name)]
      }
    }
  }

  var count: Int { queued.count + dropped.count }

  func rows(limit: Int) -> [BacklogItem] {
    queued.prefix(limit)
      + dropped.prefix(max(0, limit - queued.count)).map { folder, name in
        BacklogItem(
          id: "", name: printable((folder.map { $0 + "/".utf8 } ?? []) + name), state: .waiting,
          reason: "nothing watches the outbox; start `ferry run`",
          peer: folder.map { printable($0.dropFirst()) })
      }
  }
}
