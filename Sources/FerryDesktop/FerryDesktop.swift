import FerryHome
import NearbyPlatform

/// Not `async`, since GLib's loop must own the main thread.
@main
enum FerryDesktop {
  @MainActor static func main() {
    ThisProcess.reserveStandardDescriptors()
    ThisProcess.silenceDispatchLog()
    do {
      let options = try Options(ThisProcess.arguments)
      guard options.isHelp else { ThisProcess.exit(Application(options).run()) }
      try? StandardStream.output.write(Options.usage)
    } catch {
      try? StandardStream.error.write("ferry-desktop: \(error)\n")
      ThisProcess.exit(error.status.rawValue)
    }
  }
}
