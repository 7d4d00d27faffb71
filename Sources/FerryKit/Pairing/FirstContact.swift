import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

/// What follows a pairing: the device may take the place of an older key, it gets its folder, and the user is told
/// what to do next.
struct FirstContact: Sendable {
  let home: Home
  let prompter: any Prompter
  let report: @Sendable (Event) -> Void

  /// `stranger` is the device as it introduced itself. Returns it under its final name.
  func welcome(_ paired: Device, whoWas stranger: Device) async -> Device {
    let device: Device = stranger.isTrusted ? paired : await settleName(of: paired, claiming: stranger.name)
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

  /// The name is only a claim, so nothing is replaced unless the user says so.
  private func settleName(of paired: Device, claiming name: String) async -> Device {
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

extension Home {
  /// Makes the inbox, Sent and the outbox's folder for a device or a group, and returns the last.
  package func makeFolders(for name: String) async throws -> LocalPath {
    let settings: Settings = settings
    return try await onBlockingThreads {
      for path in [settings.inbox, settings.sent] {
        _ = try AnchoredFolder(path, notes: settings.state).open()
      }
      let folder: [UInt8] = Array("@\(name)".utf8)
      try AnchoredFolder(settings.outbox, notes: settings.state).open().makeDirectoryIfAbsent(folder)
      return settings.outbox.appending(folder)
    }
  }

  /// Makes a folder that a device's transfers are to arrive in, and throws if it will not do.
  package func prepareInbox(at path: LocalPath) async throws {
    var changed: Settings = settings
    changed.inbox = path
    try await onBlockingThreads { [changed] in
      try changed.checkApart()
      try AnchoredFolder(path, notes: changed.state).open().checkWritable()
    }
  }
}
