import FerryHome
import NearbyPlatform

/// The steps that follow a successful pairing. It offers to replace an older key of the same name, creates
/// the device's folder in the outbox, and reports what the user can do next.
///
/// `Pairing` and `PairingRequests` run it. The device is trusted already, so a failure here is only a
/// warning.
struct PairingFollowUp: Sendable {
  let home: Home
  let prompter: any Prompter
  let report: @Sendable (Event) -> Void

  /// Runs the follow-up steps for `paired`, and returns the device under its final name. `original` is the
  /// same device before the pairing, under the name that it gave itself.
  func setUp(_ paired: Device, whoWas original: Device) async -> Device {
    let device: Device =
      original.isTrusted ? paired : await offerReplacement(with: paired, claiming: original.name)
    do {
      let folder: LocalPath = try await home.makeFolders(for: device.name)
      let isWatched: Bool = (try? await ControlClient(home).services())?.contains { $0.outbox != nil } == true
      report(
        .notice(
          "Next: \(isWatched ? "" : "start `ferry run` on both devices, then ")drop files in \(folder), or use "
            + "`ferry send FILE --to \(device.name.asShellWord)`."))
    } catch {
      report(.warning("\(device.name) has no folder in the outbox yet: \(error)"))
    }
    return device
  }

  /// Asks the user whether `paired` replaces the trusted device called `name`, if there is such a device. Any
  /// device can claim any name, so nothing is replaced without consent. Returns the device under its final
  /// name.
  private func offerReplacement(with paired: Device, claiming name: String) async -> Device {
    guard
      let old = home.store.trusted.first(where: {
        $0.isNamed(name) && $0.id != paired.id && $0.id.abilities.pairs
      })
    else { return paired }
    guard await prompter.confirm(replacing: old, with: paired) else {
      report(
        .notice(
          "\"\(old.name)\" is still the earlier key (\(old.id.short)). If this is that device installed anew, run "
            + "`ferry trust \(paired.id.short) --as \(old.name.asShellWord) --replace`."))
      return paired
    }
    do {
      let device: Device = try await home.changeDevices { try await $0.replace(old.id, with: paired.id) }
      report(
        .notice("\"\(device.name)\" is now this key (\(device.id.short)), and \(old.id.short) is forgotten."))
      return device
    } catch {
      report(.warning("cannot replace \(old.name): \(error)"))
      return paired
    }
  }
}
