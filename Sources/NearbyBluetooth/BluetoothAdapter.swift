import Glibc
import NearbyPlatform
import NearbyPlatformBus

/// A Bluetooth adapter that is on and has Low Energy, as BlueZ reports it. It is only ever read: whether
/// Bluetooth is on remains the user's choice.
package struct BluetoothAdapter: Equatable, Sendable {
  /// The properties of each interface of one of BlueZ's objects.
  typealias Object = (path: String, interfaces: BusValue)

  static let service: String = "org.bluez"

  let path: String
  let address: BluetoothAddress

  /// The kernel's name for the adapter, such as `hci0`.
  package var name: String { printable(String(path.split(separator: "/").last ?? "")) }

  /// Returns the first adapter that can be used. Throws `BluetoothProblem` if there is none.
  package static func find() async throws -> BluetoothAdapter {
    do {
      return try await Bus.run(find)
    } catch let error as BusError {
      throw error.isAbsence ? BluetoothProblem.noDaemon : .refused(error.description)
    }
  }

  /// Why Bluetooth cannot be used, or nil if it can. Unlike `find`, it loads nothing on a machine without it.
  package static var problem: BluetoothProblem? {
    get async {
      guard mayExist else { return isInKernel ? .noDaemon : .noAdapter }
      do {
        _ = try await find()
        return nil
      } catch {
        return error as? BluetoothProblem ?? .refused("\(error)")
      }
    }
  }

  /// Runs `body` whenever there is an adapter, until the task is cancelled. `body` is cancelled when its
  /// adapter goes, and is run again if it throws.
  static func whileAvailable(_ body: @escaping @Sendable (BluetoothAdapter, Bus) async throws -> Void) async {
    while !Task.isCancelled {
      guard mayExist else {
        try? await Task.sleep(for: BluetoothLimits.adapterCheck)
        continue
      }
      try? await Bus.run { bus in
        let adapter: BluetoothAdapter = try await bus.watch(service) { try? await find(on: bus) }
        try await race({ try await body(adapter, bus) }, { try await adapter.waitUntilGone(on: bus) })
      }
      try? await Task.sleep(for: BluetoothLimits.retryDelay)
    }
  }

  static func objects(on bus: Bus) async throws -> [Object] {
    let manager: BusObject = bus.object("/", of: service, as: "org.freedesktop.DBus.ObjectManager")
    let objects: [String: BusValue] = try await manager.call("GetManagedObjects").first?.dictionary ?? [:]
    return objects.map { ($0.key, $0.value) }.sorted { $0.path < $1.path }
  }

  /// Whether the kernel has an adapter and BlueZ has ever run. Other machines never load the D-Bus library.
  private static var mayExist: Bool { isInKernel && access("/var/lib/bluetooth", F_OK) == 0 }

  private static var isInKernel: Bool {
    (try? Directory(at: LocalPath("/sys/class/bluetooth")).names().isEmpty) == false
  }

  private static func find(on bus: Bus) async throws -> BluetoothAdapter {
    var problem = BluetoothProblem.noAdapter
    for (path, interfaces) in try await objects(on: bus) {
      guard let adapter = interfaces["org.bluez.Adapter1"], let address = BluetoothAddress(of: adapter) else {
        continue
      }
      if adapter["Powered"]?.bool != true {
        problem = isBlocked(path, adapter) ? .blocked : .off
      } else if interfaces["org.bluez.LEAdvertisingManager1"] == nil {
        problem = .noLowEnergy
      } else {
        return BluetoothAdapter(path: path, address: address)
      }
    }
    throw problem
  }

  /// BlueZ 5.66 has `PowerState` only among its experimental features, so the kernel's switch is read too.
  private static func isBlocked(_ path: String, _ adapter: BusValue) -> Bool {
    let folder = LocalPath("/sys/class/bluetooth/\(path.split(separator: "/").last ?? "")")
    let switches: [[UInt8]] = ((try? Directory(at: folder).names()) ?? []).filter {
      $0.starts(with: "rfkill".utf8)
    }
    return adapter["PowerState"]?.text == "off-blocked"
      || switches.contains { name in
        let state: [UInt8]? = try? Input.file(at: folder.appending(name).appending("state"))?.readToEnd(
          atMost: 8)
        return state.map { !$0.starts(with: "1".utf8) } ?? false
      }
  }

  private func waitUntilGone(on bus: Bus) async throws {
    let _: Bool = try await bus.watch(Self.service) {
      guard try await Self.find(on: bus) == self else { return true }
      try await Task.sleep(for: BluetoothLimits.readingInterval)
      return nil
    }
  }
}
