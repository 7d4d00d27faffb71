import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformStorage

/// Runs the checks of `ferry doctor` on this device and, optionally, on the connection to one peer. It
/// reports each result as a `Finding`, with a remedy for anything that is wrong.
package final class Doctor: Sendable {
  /// How long the checks wait for an mDNS announcement. Avahi sends its first announcement after one second,
  /// and its third after four.
  static let listeningTime: Duration = .seconds(6)

  private let onFinding: @Sendable (Finding) -> Void
  private let hasProblem = Watched<Bool>(false)

  package init(report: @escaping @Sendable (Finding) -> Void) { onFinding = report }

  /// Runs all checks, and reports each finding at once. Returns `failed` if any finding is a problem, and
  /// `usage` if the configuration is invalid.
  package func examine(
    flags: [String: SettingValue], peer: PeerQuery?, transports: (Home) throws -> [any Transport]
  )
    async throws -> ExitStatus
  {
    let configuration: Configuration
    do {
      configuration = try Configuration(flags: flags)
    } catch {
      report([
        .problem(.configuration, error.description, remedy: "Correct that, then run `ferry doctor` again.")
      ])
      return .usage
    }
    let settings: Settings = configuration.settings
    report(Self.findings(on: configuration))
    report(await onBlockingThreads { StorageChecks(settings: settings).findings })
    let home: Home? = await open(settings)
    report(await onBlockingThreads { FolderChecks(settings: settings).findings })

    let network = NetworkChecks(settings: settings)
    var services: [ServiceStatus] = []
    if let home { services = try await ControlClient(home).services() }
    report(network.interfaceFindings + network.portFindings(beside: services))
    let visibility: VisibilityReport = await home?.visibilityReport(beside: services) ?? VisibilityReport()
    report(NetworkChecks.findings(on: visibility))
    report(await onBlockingThreads { network.firewallFindings })
    report([try await network.discoveryFinding(isDiscreet: visibility.remedy != nil)])
    report(try await RadioChecks(settings: settings).findings)

    if let peer, let home {
      try await Service.run(
        home, transports: transports(home), report: { _ in },
        { service in
          try await PeerChecks(service: service, report: report).examine(peer)
        })
    }
    return hasProblem.value ? .failed : .done
  }

  private func report(_ findings: [Finding]) {
    if findings.contains(where: { $0.verdict == .problem }) { hasProblem.set(true) }
    findings.forEach(onFinding)
  }

  private static func findings(on configuration: Configuration) -> [Finding] {
    let file: LocalPath = configuration.settings.configFile
    guard configuration.warnings.isEmpty else {
      return configuration.warnings.map { .note(.configuration, $0, remedy: "Correct it or remove it.") }
    }
    return [
      .ok(.configuration, configuration.hasFile ? "\(file) is valid" : "no \(file); the defaults apply")
    ]
  }

  /// Opens the home and reports on its identity. Returns nil if the home cannot be opened.
  private func open(_ settings: Settings) async -> Home? {
    do {
      let home = try await Home(settings)
      let count: Int = home.store.trusted.count
      let summary: String = "\(printable(settings.name)) (\(home.id.short))"
      report([
        count > 0
          ? .ok(.identity, "\(summary), trusting \(count) \(count == 1 ? "device" : "devices")")
          : .note(
            .identity, "\(summary) trusts no device yet",
            remedy: "Run `ferry pair` here and on the other one.")
      ])
      let changes: [Provenance.Change] = await onBlockingThreads { home.provenance.recentChanges }
      report(changes.map { .note(.identity, $0.summary, remedy: $0.remedy) })
      if let doubt = home.doubtAboutRecipient {
        report([.note(.configuration, doubt, remedy: "Correct it.")])
      }
      return home
    } catch let error as Database.Failure where error.isDamage {
      // `StorageChecks` has reported the damaged database already.
      return nil
    } catch {
      let remedy: String =
        (error as? NearbyError)?.code == .identity
        ? "Make \(settings.identity) readable, or restore it. Removing it makes a new ID, which must be paired again."
        : "Make \(settings.state) and its files yours to read and write, or use another --home."
      report([.problem(.identity, FerryError(error).message, remedy: remedy)])
      return nil
    }
  }
}
