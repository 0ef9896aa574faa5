/** Loads a library, and then has the JVM raise and survive the faults by which it finds null and a full stack. */
public class Healthy {
    static int deeper(int depth) { return deeper(depth + 1) + 1; }

    public static void main(String[] words) {
        System.load(words[0]);
        try { deeper(0); } catch (StackOverflowError error) { System.out.println("overflow"); }
        try { System.out.println(((String) null).length()); } catch (NullPointerException error) { System.out.println("null"); }
        System.exit(Integer.parseInt(words[1]));
    }
}
