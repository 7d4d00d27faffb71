import FerryHome
import NearbyPlatform
import NearbyResources

/// The watching side of a service: an outbox, which is closed and opened again when its settings change.
///
/// That is a restart in small, so what was on its way is interrupted and resumes.
package final class OutboxService: ServiceRole {
  private struct Shift {
    let outbox: Outbox
    var isEnding: Bool = false
    var isOver: Bool = false
  }

  private let service: Service
  private let shift: Watched<Shift>
  /// Set if neither the new outbox nor the old one could be opened.
  private let failure = Watched<FerryError?>(nil)

  package init(_ service: Service) async throws {
    self.service = service
    shift = Watched(
      Shift(outbox: try await onBlockingThreads { try Outbox(service.home.settings, in: service) }))
  }

  var outbox: Outbox { shift.value.outbox }

  package func restore() async throws { try await outbox.restore() }

  package func describe(in status: inout ServiceStatus) { status.outbox = outbox.settings.outbox }

  package func run() async throws {
    try await race(watch) { throw try await self.failure.first { $0 } }
  }

  /// Waits while the outbox is being replaced.
  func openOutbox() async -> Outbox? { try? await shift.first { $0.isEnding ? nil : $0.outbox } }

  @Sendable private func watch() async throws {
    while true {
      let outbox: Outbox = try await shift.first { $0.isOver ? nil : $0.outbox }
      defer { shift.update { $0.isOver = true } }
      try await race(outbox.run) { try await self.shift.wait(until: \.isEnding) }
      try Task.checkCancellation()
    }
  }

  package func adopt(_ settings: Settings) async throws {
    let old: Settings = outbox.settings
    guard !settings.sendsLike(old) else { return }
    shift.update { $0.isEnding = true }
    try await shift.wait(until: \.isOver)
    do {
      try await open(with: settings)
    } catch {
      do { try await open(with: old) } catch { failure.set(FerryError(error)) }
      throw error
    }
  }

  private func open(with settings: Settings) async throws {
    service.sendOptions.withLock { $0 = SendOptions(settings) }
    let outbox: Outbox = try await onBlockingThreads { [service] in try Outbox(settings, in: service) }
    do { try await outbox.restore() } catch {
      await outbox.close()
      throw error
    }
    shift.set(Shift(outbox: outbox))
  }
}

extension Settings {
  fileprivate func sendsLike(_ other: Settings) -> Bool {
    (outbox, sent, to, outboxRules, limit, compression)
      == (other.outbox, other.sent, other.to, other.outboxRules, other.limit, other.compression)
      && keepSent == other.keepSent && relay == other.relay
  }
}
