import FerryHome
import NearbyPlatform

/// The service role that lets `ferry reload` change the settings of a running service. `ControlServer` calls
/// `reload`. Reloads run one at a time, and each applies all changeable settings or none.
package final class SettingsReloader: ServiceRole {
  private let service: Service
  private let read: @Sendable () throws -> Configuration
  private let lock = TaskLock()

  /// Creates the role. `read` loads the configuration, and may block.
  package init(_ service: Service, reading read: @escaping @Sendable () throws -> Configuration) {
    self.service = service
    self.read = read
  }

  package func run() async throws { try await untilCancelled() }
  package func describe(in status: inout ServiceStatus) {}

  func reload() async throws -> ReloadReport { try await lock.holding(readAndApply) }

  private func readAndApply() async throws -> ReloadReport {
    do {
      let configuration: Configuration = try await onBlockingThreads { [read] in try read() }
      let change = SettingsChange(from: service.home.settings, to: configuration)
      if !change.report.applied.isEmpty { try await apply(change.settings) }
      for warning in configuration.warnings { service.report(.warning(warning)) }
      service.report(.notice("Read the settings again. \(change.report.summary)"))
      return change.report
    } catch {
      let failure = FerryError(notReloadedBecause: error)
      service.report(.warning(failure.message))
      throw failure
    }
  }

  /// Applies `settings` to each role and then to the service. If a role throws, the earlier roles get the old
  /// settings back.
  private func apply(_ settings: Settings) async throws {
    let old: Settings = service.home.settings
    // The folders are checked first. Otherwise a new inbox could be created inside the outbox before the
    // outbox's role refuses it.
    if service.roles.value.outbox != nil { try await onBlockingThreads { try settings.checkApart() } }
    var changed: [any ServiceRole] = []
    do {
      for role in service.roles.value {
        try await role.adopt(settings)
        changed.append(role)
      }
    } catch {
      for role in changed { try? await role.adopt(old) }
      throw error
    }
    await service.adopt(settings)
  }
}

extension ReloadReport {
  package var summary: String {
    let parts: [(lead: String, keys: [String])] = [
      ("Now in force", applied.map { "\($0) = \(values[$0] ?? "")" }),
      ("Only after a restart", needRestart),
      ("Overridden by a flag or variable of the service", overridden),
    ]
    let sentences: [String] = parts.filter { !$0.keys.isEmpty }.map {
      "\($0.lead): \($0.keys.joined(separator: ", "))."
    }
    return sentences.isEmpty ? "Nothing has changed." : sentences.joined(separator: " ")
  }
}

extension FerryError {
  package init(notReloadedBecause error: any Error) {
    let cause = FerryError(error)
    self.init(
      error is ConfigurationError ? .usage : cause.status, "the old settings stay in force: \(cause.message)")
  }
}
