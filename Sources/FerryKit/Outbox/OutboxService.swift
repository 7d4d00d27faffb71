import FerryHome
import NearbyPlatform
import NearbyResources

/// The role of a `Service` that watches the outbox.
///
/// When the sending settings change, this role closes its `Outbox` and opens a new one, so at most one is
/// open at a time. Running transfers are then interrupted and resume, as after a restart.
package final class OutboxService: ServiceRole {
  /// The current outbox, and how far its replacement has got.
  private struct Current {
    let outbox: Outbox
    var isClosing: Bool = false
    var isClosed: Bool = false
  }

  private let service: Service
  private let current: Watched<Current>
  /// The error that ends `run`. It is set if, after a change of settings, neither the new nor the old outbox
  /// opens.
  private let failure = Watched<FerryError?>(nil)

  package init(_ service: Service) async throws {
    self.service = service
    current = Watched(
      Current(outbox: try await onBlockingThreads { try Outbox(service.home.settings, in: service) }))
  }

  var outbox: Outbox { current.value.outbox }

  package func restore() async throws { try await outbox.restore() }

  package func describe(in status: inout ServiceStatus) { status.outbox = outbox.settings.outbox }

  package func run() async throws {
    try await race(watch) { throw try await self.failure.first { $0 } }
  }

  /// Returns the current outbox, and waits first if it is being replaced. Returns nil if the task is
  /// cancelled.
  func openOutbox() async -> Outbox? { try? await current.first { $0.isClosing ? nil : $0.outbox } }

  @Sendable private func watch() async throws {
    while true {
      let outbox: Outbox = try await current.first { $0.isClosed ? nil : $0.outbox }
      defer { current.update { $0.isClosed = true } }
      try await race(outbox.run) { try await self.current.wait(until: \.isClosing) }
      try Task.checkCancellation()
    }
  }

  /// Reopens the outbox if its settings have changed. If that fails, reopens it with the old settings and
  /// throws.
  package func adopt(_ settings: Settings) async throws {
    let old: Settings = outbox.settings
    guard !settings.hasSameSendingSettings(as: old) else { return }
    current.update { $0.isClosing = true }
    try await current.wait(until: \.isClosed)
    do {
      try await open(with: settings)
    } catch {
      do {
        try await open(with: old)
      } catch {
        failure.set(FerryError(error))
      }
      throw error
    }
  }

  private func open(with settings: Settings) async throws {
    service.sendOptions.withLock { $0 = SendOptions(settings) }
    let outbox: Outbox = try await onBlockingThreads { [service] in try Outbox(settings, in: service) }
    do {
      try await outbox.restore()
    } catch {
      await outbox.close()
      throw error
    }
    current.set(Current(outbox: outbox))
  }
}

extension Settings {
  fileprivate func hasSameSendingSettings(as other: Settings) -> Bool {
    (outbox, sent, to, outboxRules, limit, compression)
      == (other.outbox, other.sent, other.to, other.outboxRules, other.limit, other.compression)
      && keepSent == other.keepSent && relay == other.relay
  }
}
