import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

/// Checks for `Doctor` that the home's databases are not damaged, and are on a local disk. The check reads
/// every page of each database, changes nothing, and blocks.
struct StorageChecks {
  let settings: Settings

  var findings: [Finding] {
    let rebuildable: String =
      "Stop Ferry and remove it, or let Ferry set it aside when it meets the damage. No file is lost."
    let problems: [Finding] = [
      problem(with: settings.storeFile, ifDamaged: Store.repairAdvice),
      problem(with: settings.state.appending("visibility.db"), ifDamaged: VisibilityStore.repairAdvice),
      problem(with: settings.state.appending("journal.db"), ifDamaged: rebuildable),
      problem(with: settings.state.appending("outbox.db"), ifDamaged: rebuildable),
      problem(with: settings.state.appending("sent.db"), ifDamaged: rebuildable),
      problem(with: settings.state.appending("replaced.db"), ifDamaged: rebuildable),
      problem(with: settings.state.appending("senders.db"), ifDamaged: rebuildable),
    ].compactMap { $0 }
    let risk: Finding? = settings.remoteStateRisk.map { .note(.storage, $0.summary, remedy: $0.remedy) }
    return (problems.isEmpty ? [.ok(.storage, "no database in \(settings.state) is damaged")] : problems)
      + [risk].compactMap { $0 }
  }

  private func problem(with file: LocalPath, ifDamaged remedy: String) -> Finding? {
    do {
      try Database.verify(at: file)
      return nil
    } catch {
      return .problem(
        .storage, error.description, remedy: error.isDamage ? remedy : "Make it yours to read and write.")
    }
  }
}
